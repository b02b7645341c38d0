import { StorageDriver } from 'typeorm-transactional';
import { describeRecipeOn } from './typeorm-transactional.suite.js';

describeRecipeOn(StorageDriver.ASYNC_LOCAL_STORAGE);
