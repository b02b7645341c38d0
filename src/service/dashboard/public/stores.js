/** For each store, whether `all` instances are cut off from it, or `some`, or `none`. */
export function cutOff({ instances }) {
  return {
    MySQL: extent(instances.map(({ mysql }) => mysql)),
    Redis: extent(instances.map(({ redis }) => redis)),
  };
}

function extent(states) {
  if (states.every((state) => state === 'up')) return 'none';
  return states.includes('up') ? 'some' : 'all';
}
