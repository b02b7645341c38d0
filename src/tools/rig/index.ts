/**
 * The rig runs the real service on real servers, breaks things, and measures from outside.
 *
 *     const stack = await Stack.start({ instances: 2, proxied: true });
 *     const log = await stack.countQueries();
 *     const hold = stack.instance(0).proxies.mysql.holdReply(PRODUCT_LOAD);
 *     const slowRead = stack.instance(0).read(7);
 *     await hold.reached;
 *     await stack.instance(1).patch(7, { name: 'New' });
 *     hold.release();
 */
export * from './backup.js';
export * from './breakwater-command.js';
export * from './cluster-group.js';
export * from './database.js';
export * from './demo.js';
export * from './hold.js';
export * from './http-client.js';
export * from './instance.js';
export * from './load.js';
export * from './machine.js';
export * from './query-log.js';
export * from './redis-keys.js';
export * from './sentinel-group.js';
export * from './stack.js';
export * from './tcp-proxy.js';
export * from './wait.js';
export * from './workload.js';
