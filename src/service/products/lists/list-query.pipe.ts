import type { ArgumentMetadata, PipeTransform } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { valid } from '../../http/validation.js';
import { type ListQuery, listQuerySchema } from './list-query.schema.js';

const check = valid(listQuerySchema);
const recent = new LRUCache<string, ListQuery>({
  max: 1000,
  maxSize: 500_000,
  sizeCalculation: (_query, sent) => sent.length,
});

/**
 * Checking a query costs about as much as answering a warm page, so each recent one is checked once.
 * Requests that send the same parameters get the same object, by which `WarmLists` finds their page.
 */
export const listQuery: PipeTransform<unknown, ListQuery> = {
  transform(input: unknown, metadata: ArgumentMetadata): ListQuery {
    const sent = JSON.stringify(input);
    const known = recent.get(sent);
    if (known) return known;
    const query = check.transform(input, metadata);
    if (query.kind !== 'batch') recent.set(sent, query);
    return query;
  },
};
