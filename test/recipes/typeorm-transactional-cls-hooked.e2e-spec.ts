import { StorageDriver } from 'typeorm-transactional';
import { describeRecipeOn } from './typeorm-transactional.suite.js';

describeRecipeOn(StorageDriver.CLS_HOOKED);
