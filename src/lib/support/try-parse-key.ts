/** For a key that comes from a store and not from a client: nothing if `parseKey` refuses it. */
export function tryParseKey(parseKey: (raw: string) => string, raw: string): string | undefined {
  try {
    return parseKey(raw);
  } catch {
    return undefined;
  }
}
