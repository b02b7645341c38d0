import { forgetKey, keepKey } from './api.js';
import { byId, fill } from './dom.js';

/** A link may carry the key as `#key=…`, which no server sees. It leaves the address bar at once. */
export function takeKeyFromLink() {
  const key = new URLSearchParams(location.hash.slice(1)).get('key');
  if (!key) return false;
  keepKey(key);
  history.replaceState(null, '', location.pathname);
  return true;
}

/** Resolves when a key has been typed, or has come in a link. */
export function askForKey(complaint = '') {
  const [form, input] = [byId('sign-in'), byId('key')];
  forgetKey();
  fill('key-error', complaint);
  form.reset();
  form.hidden = false;
  input.focus();
  return new Promise((resolve) => {
    window.onhashchange = () => takeKeyFromLink() && resolve();
    form.onsubmit = (event) => {
      event.preventDefault();
      keepKey(input.value);
      resolve();
    };
  });
}
