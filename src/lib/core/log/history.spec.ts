import { History } from './history.js';

it('keeps the tags of a quiet table while a busy one fills the memory, until their row is too old', () => {
  const history = new History({ rows: 10, tags: 20 });
  const append = (...tags) => {
    const position = history.stamp.position + 1;
    history.follow('epoch', [{ position, token: 'token', tags: JSON.stringify(tags) }]);
  };
  const flood = () => append(...Array.from({ length: 10 }, (_, n) => `@busy:${n}`));
  const changed = () =>
    ['@quiet:1', '@quiet', '@busy'].filter((tag) => history.changedAfter(0, tag));
  append('@quiet:1');

  for (let row = 0; row < 9; row++) flood();
  expect(changed()).toEqual(['@quiet:1', '@busy']);

  flood();
  expect(changed()).toEqual(['@quiet', '@busy']);
});
