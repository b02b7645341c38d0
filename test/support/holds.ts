/** A promise that the test resolves, to force an order of events. */
export function latch() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { open, opened };
}

/** Holds the next load that calls `probe.afterQuery`, which it does once it has read its rows. */
export function holdNextLoad(probe) {
  const hold = {};
  hold.reached = new Promise((reached) => {
    probe.afterQuery = () => {
      probe.afterQuery = undefined;
      reached();
      return new Promise((release) => (hold.release = release));
    };
  });
  return hold;
}
