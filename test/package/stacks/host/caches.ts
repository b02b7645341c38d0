import { defineCache, keys, watch } from 'nestjs-breakwater-core';
import { dataSource, Note, Topic } from './data-source.js';

export const notes = watch(Note, { by: ['id', 'topic'] });
export const topics = watch(Topic, { by: ['name'], recordedBy: 'app' });

export const noteCache = defineCache({
  name: 'note',
  key: keys.integer,
  loadOne: (id) => dataSource.manager.findOneBy(Note, { id }),
  dependsOn: (id) => [notes.where({ id })],
});
