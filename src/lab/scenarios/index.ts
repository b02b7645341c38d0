export * from './crash.js';
export * from './redis-outage.js';
export * from './stale-refill.js';
export * from './stampede.js';
export * from './subject.js';
export * from './watch.js';
