import { call, Refusal } from './api.js';
import { refreshDemo } from './demo.js';
import { byId } from './dom.js';
import { clearOldNotices } from './notices.js';
import { showDatabase } from './panels/database.js';
import { showFreshness } from './panels/freshness.js';
import { showHotKeys } from './panels/hot-keys.js';
import { showInstances } from './panels/instances.js';
import { showLatency } from './panels/latency.js';
import { showReadPath } from './panels/read-path.js';
import { say, showStatus } from './panels/status.js';
import { signIn, signOut } from './sign-in.js';
import { Timeline } from './timeline.js';

const PAUSE_MS = 1000;
const PANELS = [
  showStatus,
  showReadPath,
  showDatabase,
  showLatency,
  showHotKeys,
  showInstances,
  showFreshness,
];

const main = document.querySelector('main');
const timeline = new Timeline();

async function refresh() {
  const stats = await call('GET', '/admin/stats');
  timeline.add(stats);
  for (const show of PANELS) show(stats, timeline);
  main.hidden = false;
  main.classList.remove('outdated');
  clearOldNotices();
  await refreshDemo();
}

for (;;) {
  try {
    await signIn();
    // While somebody watches, every instance writes reports. A hidden tab is not watching.
    if (!document.hidden) await refresh();
  } catch (error) {
    if (error.status === 401) {
      main.hidden = byId('demo').hidden = true;
      say('', 'idle');
      clearOldNotices(Infinity);
      signOut(error.message);
      continue;
    }
    main.classList.add('outdated');
    const effect = main.hidden ? '' : 'The figures below are old.';
    const cause = error instanceof Refusal ? error.message : 'The service does not answer.';
    say(`${cause} Trying again.`, 'bad', effect);
  }
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
}
