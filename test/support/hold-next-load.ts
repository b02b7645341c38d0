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
