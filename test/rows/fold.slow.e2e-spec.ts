import { fold } from '../../src/lib/core/log/spellings.js';
import { SUPPORTED_COLLATIONS } from '../../src/lib/rows/catalog/mysql-catalog.js';
import { describeOnBothServers } from '../support/books-app.js';

const characters = Array.from({ length: 0xd800 }, (_, code) => String.fromCharCode(code))
  .concat(Array.from({ length: 0x2000 }, (_, code) => String.fromCharCode(0xe000 + code)))
  .filter((character) => fold(character) !== undefined);
const letters = 'abcdefghijklmnopqrstuvwxyz'.split('');
// A collation may take one character for two letters, or two letters for one.
const values = [...characters, '', ...letters.flatMap((a) => letters.map((b) => a + b))];

describeOnBothServers('folding', (freshDatabase) => {
  it('joins all the values that a supported collation takes as equal', async () => {
    const database = await freshDatabase();
    await database.query(
      'CREATE TABLE samples (value VARCHAR(4), folded VARBINARY(40)) CHARSET=utf8mb4',
    );
    await database.query('INSERT INTO samples VALUES ?', [values.map((one) => [one, fold(one)])]);
    const listed = 'SELECT * FROM information_schema.COLLATION_CHARACTER_SET_APPLICABILITY';
    const collations = (await database.query(listed))
      .map((row) => row.FULL_COLLATION_NAME ?? row.COLLATION_NAME)
      .filter((name) => SUPPORTED_COLLATIONS.test(name) && !name.startsWith('ascii'));
    expect(collations).toEqual(
      expect.arrayContaining(['utf8mb4_general_ci', 'utf8mb4_unicode_ci', 'utf8mb4_bin']),
    );

    for (const collation of collations) {
      const split = await database.query(`
        SELECT GROUP_CONCAT(value) AS equal FROM samples
        GROUP BY CONVERT(value USING ${collation.split('_')[0]}) COLLATE ${collation}
        HAVING MIN(folded) <> MAX(folded)`);
      expect({ collation, split }).toEqual({ collation, split: [] });
    }
  });
});

it.each([
  ['Café', 'CAFE '],
  ['Ёлка', 'елка'],
  ['x'.repeat(100) + 'ß', 'X'.repeat(300)],
])('gives %j and its equal one spelling', (a, b) => {
  expect(fold(a)).toBeDefined();
  expect(fold(a)).toBe(fold(b));
});

it('tells other values apart, in Chinese and Korean too', () => {
  const words = ['crime', 'crime 2', 'crime-2', '小说', '诗歌', '소설', '시', '7', '-7'];
  expect(new Set(words.map(fold))).toEqual(
    new Set(words.map((word) => word.normalize('NFD').toUpperCase())),
  );
});

it.each(['straße', 'søren', '🌊', 'a\u200bb', 'cafe\u0301', 'a\tb'])(
  'does not guess the equals of %j',
  (value) => {
    expect(fold(value)).toBeUndefined();
  },
);
