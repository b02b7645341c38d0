/** The canonical form of a whole number: ` +007` gives `7`. Gives nothing for any other text. */
export function digitsOf(text: string): string | undefined {
  return /^\s*[+-]?\d{1,30}\s*$/.test(text) ? BigInt(text).toString() : undefined;
}

/** For a key that comes from a store and not from a client: nothing if `parseKey` refuses it. */
export function tryParseKey(parseKey: (raw: string) => string, raw: string): string | undefined {
  try {
    return parseKey(raw);
  } catch {
    return undefined;
  }
}
