import { bar, element, fill } from '../dom.js';
import { percent } from '../format.js';

const SHOWN = 7;

export function showHotKeys({ concentration: { hottest, top10 } }) {
  const note = hottest[0] ? `The top 10 take ${percent(top10)} of product reads` : 'None just now';
  const row = ({ id, name, share }) =>
    element(
      'li',
      'local',
      // A name in a right-to-left script must not reorder the figures beside it.
      element('bdi', 'name', name ?? 'Product'),
      element('span', 'note', `#${id}`),
      bar(share / hottest[0].share),
      element('span', 'share', percent(share)),
    );
  fill('concentration', note);
  fill('hot-keys', ...hottest.slice(0, SHOWN).map(row));
}
