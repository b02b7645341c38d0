export { CONFIG, readConfig, type Config } from './config.js';
export { readDatabaseConfig, type DatabaseConfig } from './database.config.js';
export { ConfigError, type Environment } from './variables.js';
