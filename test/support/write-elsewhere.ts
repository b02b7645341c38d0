import { once } from 'node:events';
import { Worker } from 'node:worker_threads';

const WRITER = `
const { parentPort, workerData: [url, sql] } = require('node:worker_threads');
require('mysql2/promise').createConnection(url).then(async (connection) => {
  await connection.query(sql);
  parentPort.postMessage('committed');
  await connection.end();
});`;

/**
 * Writes to MySQL as another program would. An app hears every statement of its own thread, and
 * counts a test's write there as its own.
 */
export async function writeElsewhere({ url }, sql) {
  await once(new Worker(WRITER, { eval: true, workerData: [url, sql] }), 'message');
}
