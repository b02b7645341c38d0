// Loaded into an instance with --import. At each SIGUSR2 it prints the longest stall since the last.
import { monitorEventLoopDelay } from 'node:perf_hooks';

const delays = monitorEventLoopDelay({ resolution: 5 });
delays.enable();

process.on('SIGUSR2', () => {
  console.log(`longest stall: ${delays.max / 1e6}`);
  delays.reset();
});
