// With Terminus 12, the test replaces this file by one that leaves the report as it is.
export { forOlderTerminus as forTerminus } from 'nestjs-breakwater-core';
