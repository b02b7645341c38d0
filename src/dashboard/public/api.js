const STORED_KEY = 'breakwater-key';
const TIMEOUT_MS = 5000;

export class ApiError extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const hasKey = () => sessionStorage.getItem(STORED_KEY) !== null;
export const forgetKey = () => sessionStorage.removeItem(STORED_KEY);

export function keepKey(pasted) {
  sessionStorage.setItem(STORED_KEY, pasted.trim().replace(/^bearer\s+/i, ''));
}

export async function call(method, path) {
  const key = sessionStorage.getItem(STORED_KEY);
  // `fetch` would fail on such a header as if the service were down.
  if (!/^[!-~]+$/.test(key)) throw new ApiError(401, 'A key is plain ASCII, without spaces.');
  const response = await fetch(path, {
    method,
    headers: { authorization: `Bearer ${key}` },
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  const body = await response.json();
  if (!response.ok) throw new ApiError(response.status, body.detail);
  return body;
}
