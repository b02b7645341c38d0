const STORED_KEY = 'breakwater-key';
const TIMEOUT_MS = 5000;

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
  // `fetch` would fail on such a header as if the service were down.
  if (!/^[!-~]+$/.test(key)) throw new Refusal(401, 'A key is plain ASCII, without spaces.');
  const response = await fetch(path, {
    method,
    headers: { authorization: `Bearer ${key}` },
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  // It may come from a proxy in front of a service that is down.
  if (response.status >= 500) throw new Error(`${path} answered ${response.status}`);
  const body = await response.json();
  if (!response.ok) throw new Refusal(response.status, body.detail);
  return body;
}
