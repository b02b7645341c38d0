const STORED_KEY = 'breakwater-key';
const TIMEOUT_MS = 5000;
const MAX_KEY_LENGTH = 4096;

/** The service answered, and said no. Any other error of `call` means that it did not answer. */
export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const storedKey = () => sessionStorage.getItem(STORED_KEY);
export const keepKey = (key) => sessionStorage.setItem(STORED_KEY, key);
export const forgetKey = () => sessionStorage.removeItem(STORED_KEY);

export async function call(method, path, key = storedKey()) {
  // `fetch` would fail on such headers as if the service were down.
  if (!/^[!-~]+$/.test(key)) throw new Refusal(401, 'A key is plain ASCII, without spaces.');
  if (key.length > MAX_KEY_LENGTH) throw new Refusal(401, 'That is too long to be a key.');
  const response = await fetch(path, {
    method,
    headers: { authorization: `Bearer ${key}` },
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (response.ok) return response.json();
  // Any other kind of error comes from a proxy, in front of a service that is down.
  const isOurs = response.headers.get('content-type')?.startsWith('application/problem+json');
  if (!isOurs) throw new Error(`${path} answered ${response.status}`);
  throw new Refusal(response.status, (await response.json()).detail);
}
