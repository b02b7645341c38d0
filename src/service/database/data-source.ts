import mysql, { type Pool, type PoolOptions } from 'mysql2';
import { DataSource, type DataSourceOptions } from 'typeorm';
import type { DatabaseConfig } from '../config/index.js';
import { AddChangeLog1798300000000, CreateBreakwaterTables1766620800000 } from '../../lib/index.js';
import { BasketEntity } from '../products/deductions/basket.entity.js';
import { ReceiptEntity } from '../products/deductions/receipt.entity.js';
import { ProductEntity } from '../products/product.entity.js';
import { CreateProducts1766620700000 } from './migrations/1766620700000-create-products.js';
import { CreateDeductionReceipts1766620900000 } from './migrations/1766620900000-create-deduction-receipts.js';
import { IndexProductLists1798200000000 } from './migrations/1798200000000-index-product-lists.js';
import { CreateBaskets1798600100000 } from './migrations/1798600100000-create-baskets.js';
import { openSocket } from './open-socket.js';

const CONNECT_TIMEOUT_MS = 2000;
/** The pool closes an idle connection well before the server would. */
const IDLE_TIMEOUT_MS = 5000;
/**
 * Whatever the server's defaults: UTC, autocommit, short waits for locks, and no silent truncation.
 * `wait_timeout` frees the rows of a writer that was cut off, which otherwise takes hours.
 */
const SESSION_SETTINGS = `SET time_zone = '+00:00', autocommit = 1, completion_type = 'NO_CHAIN',
  innodb_lock_wait_timeout = 2, lock_wait_timeout = 1, wait_timeout = 15,
  sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'`;
/** Under SERIALIZABLE, the look for a receipt would lock a gap, and unrelated sales would deadlock. */
const ISOLATION = '/*M! @@SESSION.tx_isolation */ /*!50700 @@SESSION.transaction_isolation */';
const NOT_SERIALIZABLE = `SET ${ISOLATION} = REPLACE(${ISOLATION}, 'SERIALIZABLE', 'REPEATABLE-READ')`;
/**
 * Our writes lock their rows before they rely on them. MariaDB's snapshot isolation would refuse a
 * bulk write whenever a sale came in between, and under steady sales the retries would run out.
 */
const NO_SNAPSHOT_ISOLATION = '/*M! SET innodb_snapshot_isolation = OFF */';
/** MariaDB would turn a list of 1,000 ids into a join, which may lock other rows, or in another order. */
const NO_JOINS_FOR_LISTS = '/*M! SET in_predicate_conversion_threshold = 0 */';

/** MySQL cannot be used as it stands. The message says what to do and holds no password. */
export class DatabaseError extends Error {}

/** TypeORM has no hook for a new connection, but takes the driver whose pool has one. */
function createPool(options: PoolOptions): Pool {
  return mysql.createPool(options).on('connection', (connection) => {
    connection.query(SESSION_SETTINGS, (error) => error && connection.destroy());
    connection.query(NOT_SERIALIZABLE, (error) => error && connection.destroy());
    // Only a MariaDB that is too old to have the setting refuses one of these.
    connection.query(NO_JOINS_FOR_LISTS, () => undefined);
    connection.query(NO_SNAPSHOT_ISOLATION, () => undefined);
  });
}

export function dataSourceOptions({ tls, ...config }: DatabaseConfig): DataSourceOptions {
  return {
    ...config,
    type: 'mysql',
    driver: { ...mysql, createPool },
    ssl: tls,
    charset: 'utf8mb4_general_ci',
    timezone: 'Z',
    connectTimeout: CONNECT_TIMEOUT_MS,
    // Otherwise mysql2 records a stack trace before every query. TypeORM's errors have their own.
    trace: false,
    extra: {
      // Without TLS, an account's first login after MySQL starts needs the server's RSA key.
      allowPublicKeyRetrieval: true,
      stream: tls && (() => openSocket(config.host, config.port)),
      idleTimeout: IDLE_TIMEOUT_MS,
      // mysql2 looks for idle connections only if this is below the pool's size.
      maxIdle: config.poolSize - 1,
    },
    entities: [ProductEntity, ReceiptEntity, BasketEntity],
    migrations: [
      CreateProducts1766620700000,
      CreateBreakwaterTables1766620800000,
      CreateDeductionReceipts1766620900000,
      IndexProductLists1798200000000,
      AddChangeLog1798300000000,
      CreateBaskets1798600100000,
    ],
  };
}

export async function connect(config: DatabaseConfig): Promise<DataSource> {
  try {
    return await new DataSource(dataSourceOptions(config)).initialize();
  } catch (error) {
    const { message, code } = error as NodeJS.ErrnoException;
    const where = `${config.host}:${config.port}/${config.database}`;
    throw new DatabaseError(
      `Cannot connect to MySQL at ${where} (${message || code}). Check DATABASE_URL and that the server is running.`,
    );
  }
}
