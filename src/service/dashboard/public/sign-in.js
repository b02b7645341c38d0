import { call, forgetKey, keepKey, Refusal, storedKey } from './api.js';
import { byId, fill } from './dom.js';
import { showNotice } from './notices.js';

/** Keys that were typed or came in a link. One replaces the tab's key only after it has worked. */
const offered = [];
let onOffer = () => {};

/** Resolves when the tab has a key. Rejects if the service is down, and tries the same keys again. */
export async function signIn() {
  while (offered.length > 0 || storedKey() === null) {
    if (offered.length === 0) await askForKey();
    await tryKey(offered[0]);
    offered.shift();
  }
  byId('sign-in').hidden = true;
}

export function signOut(reason) {
  forgetKey();
  fill('key-error', reason);
}

async function tryKey(key) {
  try {
    await call('GET', '/admin/stats', key);
    keepKey(key);
    fill('link-error');
  } catch (error) {
    if (!(error instanceof Refusal) || error.status >= 500) throw error;
    if (storedKey() === null) fill('key-error', error.message);
    else showNotice('link-error', 'The key in that link is wrong. You are still signed in.');
  }
}

function askForKey() {
  byId('sign-in').reset();
  byId('sign-in').hidden = false;
  byId('key').focus();
  return new Promise((resolve) => (onOffer = resolve));
}

function offer(pasted) {
  offered.push(pasted.trim().replace(/^bearer\s+/i, ''));
  onOffer();
}

/** A link may carry the key as `#key=…`, which no server sees. It leaves the address bar at once. */
function takeKeyFromLink() {
  // In a key, such as one in Base64, a plus is no space.
  const key = new URLSearchParams(location.hash.slice(1).replaceAll('+', '%2B')).get('key');
  if (key === null) return;
  history.replaceState(null, '', location.pathname + location.search);
  if (key) offer(key);
}

byId('sign-in').onsubmit = (event) => {
  event.preventDefault();
  offer(byId('key').value);
};
window.onhashchange = takeKeyFromLink;
takeKeyFromLink();
