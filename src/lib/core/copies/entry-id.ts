// A *key* names a row, and is what a write invalidates. An *entry id* names one stored answer for
// that key: the key, and then its audience, if it has one. Memory, Redis, flights and leases go by
// entry ids, so no value crosses audiences. Tags, loaders and the Bloom filter go by keys, so one
// write reaches the entries of every audience.

const SEPARATOR = '\x1f';

/** A key that holds the separator always gets one more, so it cannot pose as another's entry. */
export function entryIdOf(key: string, audience = ''): string {
  return audience || key.includes(SEPARATOR) ? `${key}${SEPARATOR}${audience}` : key;
}

export function keyOfEntry(id: string): string {
  const end = id.lastIndexOf(SEPARATOR);
  return end < 0 ? id : id.slice(0, end);
}
