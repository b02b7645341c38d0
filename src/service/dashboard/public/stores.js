/** For each store, whether `all` instances are cut off from it, or `some`, or `none`. */
export function cutOff({ instances }) {
  // The upgrade stops the heartbeat of release 1 on purpose, which it reports as MySQL being away.
  const upgraded = instances.filter((instance) => !runsRelease1(instance));
  return {
    MySQL: extent(upgraded.map(({ mysql }) => mysql)),
    Redis: extent(instances.map(({ redis }) => redis)),
  };
}

export const runsRelease1 = ({ logPosition }) => logPosition === null;

function extent(states) {
  if (states.every((state) => state === 'up')) return 'none';
  return states.includes('up') ? 'some' : 'all';
}
