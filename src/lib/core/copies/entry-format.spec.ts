import fc from 'fast-check';
import { decodeEntry, encodeEntry } from './entry-format.js';
import { etagOf } from './copy.js';

const entryOf = (value) => {
  const body = JSON.stringify(value);
  const content = { kind: 'found', body, etag: etagOf(body) };
  return {
    fillId: 'ab12',
    stamp: { epoch: 'epoch-1', position: 42, token: 'f00d' },
    graceMs: 600,
    content,
    tags: [],
  };
};

describe('the entry format', () => {
  it('gives back any value that it was given', () => {
    fc.assert(
      fc.property(fc.jsonValue({ stringUnit: 'grapheme' }), (value) => {
        expect(decodeEntry(encodeEntry(entryOf(value)))).toEqual(entryOf(value));
      }),
      { seed: 1 },
    );
  });

  it('gives back any tags, and no entry whose tags are damaged', () => {
    fc.assert(
      fc.property(fc.array(fc.string({ unit: 'binary' })), (tags) => {
        const entry = { ...entryOf('value'), tags };
        expect(decodeEntry(encodeEntry(entry))).toEqual(entry);
      }),
      { seed: 1 },
    );
    for (const damaged of ['["@a', '{}', '[1,"@a"]']) {
      expect(decodeEntry(`ab12 epoch-1/42/f00d 0 absent ${damaged}\n`)).toBeUndefined();
    }
  });

  it('does not decode an entry that was cut short anywhere', () => {
    const text = encodeEntry(entryOf({ name: 'Kettle' }));

    for (let end = 0; end < text.length; end++) {
      expect(decodeEntry(text.slice(0, end))).toBeUndefined();
    }
  });

  it('reads the stored format', () => {
    expect(
      decodeEntry('ab12 epoch-1/42/f00d 600 "OJv29knhptygJ-17fVEkRXoAoW4"\n{"id":"7"}'),
    ).toEqual(entryOf({ id: '7' }));
    expect(decodeEntry('ab12 epoch-1/42/f00d 0 absent\n').content).toEqual({ kind: 'absent' });
  });

  it('does not decode an entry that has no stamp', () => {
    expect(decodeEntry('ab12 epoch-1 0 absent\n')).toBeUndefined();
  });
});
