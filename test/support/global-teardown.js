export default function globalTeardown() {
  return globalThis.stopTestServers();
}
