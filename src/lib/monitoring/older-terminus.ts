import type { HealthReport } from './breakwater.health.js';

type UpReport = Record<string, Omit<HealthReport[string], 'status'> & { status: 'up' }>;

/**
 * Converts a report for Terminus 10 and 11. They have no `degraded` status, so a degraded store is
 * reported as `up`, and its `message` says what is wrong. For `down` this throws, because Terminus
 * 10 treats every returned report as healthy.
 */
export function forOlderTerminus(report: HealthReport): UpReport {
  const entries = Object.entries(report);
  if (entries.some(([, { status }]) => status === 'down')) {
    // Terminus knows its `HealthCheckError` by these two properties.
    const error = new Error('A health check of Breakwater failed.');
    throw Object.assign(error, { isHealthCheckError: true, causes: report });
  }
  return Object.fromEntries(entries.map(([name, entry]) => [name, { ...entry, status: 'up' }]));
}
