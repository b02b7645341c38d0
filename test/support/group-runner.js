import TestRunner from 'jest-runner';

/**
 * Jest has one number of workers for a whole run. But it runs projects with different runner options
 * one after another, and asks each runner whether its files must run one at a time.
 */
export default class GroupRunner extends TestRunner {
  constructor(globalConfig, context, { alone }) {
    super(globalConfig, context);
    this.isSerial = alone;
  }
}
