import { call, Refusal } from './api.js';
import { byId, fill } from './dom.js';
import { showNotice } from './notices.js';

const switches = document.querySelectorAll('[data-switch]');
let isDemo = true;

/** Shows the buttons as they stand. Under `serve` the first answer is a 404, and they stay hidden. */
export async function refreshDemo() {
  if (!isDemo) return;
  try {
    show(await call('GET', '/demo'));
  } catch (error) {
    isDemo = error.status !== 404;
    if (!isDemo) byId('demo').hidden = true;
  }
}

function show(state) {
  byId('demo').hidden = false;
  for (const button of switches) {
    const { switch: name, on, off } = button.dataset;
    const label = state[name] ? on : off;
    button.classList.toggle('on', state[name]);
    if (button.textContent !== label) button.textContent = label;
  }
}

async function press(method, name) {
  try {
    show(await call(method, `/demo/${name}`));
    fill('demo-error');
  } catch (error) {
    if (error instanceof Refusal) showNotice('demo-error', error.message);
    else showNotice('demo-error', 'The service did not answer. Press again when it is back.', 0);
  }
}

byId('flush').onclick = () => press('POST', 'flush');
for (const button of switches) {
  button.onclick = () =>
    press(button.classList.contains('on') ? 'DELETE' : 'PUT', button.dataset.switch);
}
