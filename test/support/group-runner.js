import { basename } from 'node:path';
import TestRunner from 'jest-runner';

/**
 * Jest has one number of workers for a whole run. But it runs projects with different runner options
 * one after another, and asks each runner whether its files must run one at a time.
 */
export default class GroupRunner extends TestRunner {
  constructor(globalConfig, context, { alone, longest }) {
    super(globalConfig, context);
    this.isSerial = alone;
    this.longest = longest;
  }

  /**
   * In a new clone Jest knows no durations, and goes by the size of a file. A long file that starts
   * last would leave the other worker idle.
   */
  runTests(tests, ...rest) {
    const isLong = ({ path }) => this.longest.includes(basename(path).split('.')[0]);
    return super.runTests(
      [...tests.filter(isLong), ...tests.filter((one) => !isLong(one))],
      ...rest,
    );
  }
}
