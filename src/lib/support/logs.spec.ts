import { Logger } from '@nestjs/common';
import { StateLog } from './logs.js';

it('logs one warning and one all-clear, however successes and failures alternate', () => {
  jest.useFakeTimers();
  const lines = [];
  Logger.overrideLogger({ log: (line) => lines.push(line), warn: (line) => lines.push(line) });
  const log = new StateLog('Test');

  for (let request = 0; request < 100; request++) {
    log.broken('Down', new Error('no route'));
    log.working('Up');
    jest.advanceTimersByTime(100);
  }
  expect(lines).toEqual(['Down: no route']);
  jest.runAllTimers();
  expect(lines).toEqual(['Down: no route', 'Up']);
});
