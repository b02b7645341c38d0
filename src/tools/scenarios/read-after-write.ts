import type { RequestHeaders } from '../rig/index.js';
import {
  type Answers,
  countAnswers,
  judge,
  type Saw,
  requireAnswers,
  type Subject,
} from './subject.js';
import { rename } from './watch.js';

/**
 * One instance changes a product while it is cut off from Redis, so its delete reaches nobody. As
 * soon as it has answered, the other instance is asked for the product, which it has cached.
 */
export async function readAfterWrite(
  subject: Subject,
  ids: number[],
  headers?: RequestHeaders,
): Promise<Answers> {
  const [writer, reader] = [subject.instance(0), subject.instance(1)];
  const seen: Saw[] = [];
  writer.proxies.redis.cut();
  for (const id of ids) {
    requireAnswers([await reader.read(id)]);
    const { name } = await rename(writer, id);
    seen.push(judge(await reader.read(id, headers), name));
  }
  writer.proxies.redis.restore();
  return countAnswers(seen);
}
