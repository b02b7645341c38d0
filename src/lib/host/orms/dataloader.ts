import { requiredCopiesOf } from '../../support/packages.js';
import { wrap } from '../drivers/wrap.js';
import { currentLoad, type RunningLoad } from './loads.js';

interface DataLoader {
  _cacheMap?: { size?: number } | null;
}

/** The one load that has used each loader. `undefined` if any other code has used it too. */
const owners = new WeakMap<DataLoader, RunningLoad | undefined>();

/**
 * A DataLoader answers from its memo, or sends one batch in the async context of its first caller:
 *
 *     load A reads article 1, and asks the loader for user 7
 *     load B reads article 2, and asks the loader for user 8
 *     the loader sends one statement, as A: B seems to have read only its article
 *
 * So we have heard all of a load only if nobody else has used its loader before. GraphQL resolvers
 * share loaders, and so does MikroORM with its `dataloader` option.
 */
export function wrapDataLoader(): void {
  for (const copy of requiredCopiesOf<{ prototype?: object }>('dataloader/index.js')) {
    for (const name of ['load', 'prime']) {
      wrap<DataLoader>(copy.prototype, name, (original) => {
        return function (...args) {
          noteUse(this);
          return original.apply(this, args);
        };
      });
    }
  }
}

function noteUse(loader: DataLoader): void {
  const load = currentLoad();
  // Its memo may have been filled before we started, or by another loader that shares it.
  const hasMemo = loader._cacheMap && loader._cacheMap.size !== 0;
  const isOwn = owners.has(loader) ? owners.get(loader) === load : !hasMemo;
  owners.set(loader, isOwn ? load : undefined);
  if (load && !isOwn) {
    load.unheardBecause =
      'it used a DataLoader that other code uses too, so some of its rows may have been read for ' +
      'another caller. Read them without that loader, or name them in `dependsOn`';
  }
}
