import { coldProduct } from './cold-product.js';
import { coldStart } from './cold-start.js';
import { incident } from './incident.js';
import { memory } from './memory.js';
import { missingIds } from './missing-ids.js';
import { originLimit } from './origin-limit.js';
import { redisFaults } from './redis-faults.js';
import { wholeTrace } from './whole-trace.js';

export const SCENARIOS = [
  wholeTrace,
  coldProduct,
  missingIds,
  coldStart,
  originLimit,
  redisFaults,
  incident,
  memory,
];
