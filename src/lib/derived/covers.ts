// A *cover* of a use is a list of columns with values. No row outside it can change the result, so
// the value depends on the tags of its covers: on the keys that were looked up, and not on the rows
// that came back. A condition on the use `t` gives a cover in three ways:
//
//     literal    t.c = 7                              c: 7
//     carried    t.c = s.d, and s.d = 7               c: 7
//     probe      t.c = s.d, and s has a cover         c: SELECT d FROM s WHERE <that cover>
//
// A probe runs after the query, and needs no snapshot in common with it. It reads only rows that the
// value already depends on. So if a write changes its answer, that write outdates the value too.
// `confirm` in `core/log/catch-up.ts` makes sure that such a write is known before the tags are used.
import { fold } from '../core/log/spellings.js';
import { refuse } from '../host/sql/tree.js';
import type { StoredColumn } from '../rows/catalog/catalog.js';
import { spellConstant } from '../rows/catalog/spelling.js';
import type { Selector } from '../rows/triggers/trigger.js';
import { type Fact, type Field, isField, type Term, type Use } from './facts.js';

/** Keeps a statement with thousands of values and dozens of joins from blocking the event loop. */
const MAX_STEPS = 200_000;

export type Cover = Map<StoredColumn, Set<string>>;

/** Asks for the values of a column, in the rows of a cover. */
export interface Probe extends Field {
  cover: Cover;
}

/** The values as their column's `Spelling` gives them, or else why there are none. */
export type Probed = string[] | { failure: string };

/** For each use, its cover, or the reason why it counts whole. */
export type Covers = Map<Use, Cover | string>;

/** The probes that a search waits for, and the covers that are right without their answers. */
interface Pause {
  probes: Probe[];
  soFar: Covers;
}

export type Search = Generator<Pause, Covers, Probed[]>;

/** A cover that may still need probes. */
interface Plan {
  parts: { column: StoredColumn; values: string[] | Field }[];
  /** Lower is better. */
  rank: number;
}

/** Few rows share a key, and many may share the value of another index, such as a status. */
const RANKS = {
  constant: { unique: 0, foreign: 1, other: 4 },
  probe: { unique: 2, foreign: 3, other: 5 },
};

/**
 * Gives the use with the best plan its cover, and repeats that, since each cover may allow a probe
 * for another use. It pauses for the probes that it needs, and is told their answers.
 */
export function* coversOf(uses: Use[]): Search {
  const covers = new Map<Use, Cover>();
  const probed = new Map(uses.map((use) => [use, new Map<StoredColumn, Probed>()]));
  const reasons = new Map<Use, string>();
  /** For each side of an equality, the constants that it equals. No cover can change those. */
  const constantsBySide = new Map<Term, Map<StoredColumn, string[] | undefined>>();
  let steps = 0;

  for (;;) {
    const plans = new Map<Plan, Use>();
    for (const use of uses.filter((one) => !covers.has(one))) {
      reasons.set(use, 'no condition picks its rows by a key');
      const plan = planFor(use, (column, term) => partFor(use, column, term));
      if (plan) plans.set(plan, use);
    }
    const best = [...plans.keys()].reduce(better, undefined);
    if (!best) return new Map(uses.map((use) => [use, covers.get(use) ?? reasons.get(use)!]));

    if (best.parts.some(({ values }) => !Array.isArray(values))) {
      // Other plans that follow a key will need their probes next. All can share one statement.
      const limit = Math.max(best.rank, RANKS.probe.foreign);
      const probes = probesOf([...plans.keys()].filter(({ rank }) => rank <= limit));
      const soFar = new Map(uses.map((use) => [use, covers.get(use) ?? 'its probe had not ended']));
      const answers = yield { probes, soFar };
      probes.forEach(({ use, column }, index) => probed.get(use)!.set(column, answers[index]!));
      continue;
    }
    const cover: Cover = new Map();
    for (const { column, values } of best.parts) {
      if (!cover.has(column)) cover.set(column, new Set());
      for (const value of values as string[]) cover.get(column)!.add(value);
    }
    covers.set(plans.get(best)!, cover);
  }

  function probesOf(plans: Plan[]): Probe[] {
    const probes: Probe[] = [];
    for (const { values } of plans.flatMap(({ parts }) => parts)) {
      if (Array.isArray(values) || probes.some((probe) => isSame(probe, values))) continue;
      probes.push({ use: values.use, column: values.column, cover: covers.get(values.use)! });
    }
    return probes;
  }

  /** Any one part of an AND is enough. An OR needs a plan for each branch. */
  function planFor(
    use: Use,
    fromEquality: (column: StoredColumn, other: Term) => Plan | undefined,
    fact: Fact = { type: 'and', parts: use.facts },
  ): Plan | undefined {
    if (++steps > MAX_STEPS) refuse('so many conditions');
    if (fact.type === 'equal') {
      const isOwn = (side: Term): side is Field =>
        isField(side) && side.use === use && !side.isSourceOnly;
      const [left, right] = fact.sides;
      if (isOwn(left)) return fromEquality(left.column, right);
      return isOwn(right) ? fromEquality(right.column, left) : undefined;
    }
    const plans = fact.parts.map((part) => planFor(use, fromEquality, part));
    if (fact.type === 'and' || plans.length === 1) return plans.reduce(better, undefined);
    if (!plans.every((plan) => plan !== undefined)) return undefined;
    const rank = plans.reduce((worst, plan) => Math.max(worst, plan.rank), -1);
    return { parts: plans.flatMap(({ parts }) => parts), rank };
  }

  function partFor(use: Use, column: StoredColumn, other: Term): Plan | undefined {
    const fail = (reason: string): undefined => void reasons.set(use, reason);
    if (!selectorFor(use, column)) return fail(`its triggers do not record ${column.name}`);
    const known = constantsBySide.get(other) ?? new Map<StoredColumn, string[] | undefined>();
    if (!known.has(column))
      constantsBySide.set(other, known.set(column, constantsFor(column, other, [])));
    const constants = known.get(column);
    const values = constants ?? (isLike(column, other) ? probedFor(other) : undefined);
    if (values && 'failure' in values) return fail(values.failure);
    if (!values || (Array.isArray(values) && values.some((value) => fold(value) === undefined)))
      return fail(`Breakwater cannot tell which values of ${column.name} equal the one given`);
    const rank = RANKS[constants ? 'constant' : 'probe'][column.key ?? 'other'];
    return { parts: [{ column, values }], rank };
  }

  /** `path` has the fields through which the question has come, so that it does not go in circles. */
  function constantsFor(column: StoredColumn, other: Term, path: Field[]): string[] | undefined {
    if (!isField(other)) {
      const text = column.spelling && spellConstant(column.spelling, other.value, other.casts);
      return text === undefined ? undefined : [text];
    }
    if (path.some((one) => isSame(one, other)) || !isLike(column, other)) return undefined;
    const carried = planFor(other.use, (own, next) => {
      const values = own === other.column && constantsFor(own, next, [...path, other]);
      return values ? { parts: [{ column: own, values }], rank: 0 } : undefined;
    });
    return carried?.parts.flatMap(({ values }) => values as string[]);
  }

  /** Gives the field itself if a probe has yet to be run. */
  function probedFor(field: Field): Probed | Field {
    const cover = covers.get(field.use);
    if (!cover) return { failure: `it is joined to ${field.use.table.name}, which counts whole` };
    const isKnown = [...cover].every(([column, { size }]) => column === field.column || size === 0);
    if (isKnown) return [...(cover.get(field.column) ?? [])];
    return probed.get(field.use)!.get(field.column) ?? field;
  }
}

function better(one: Plan | undefined, other: Plan | undefined): Plan | undefined {
  return other && (!one || other.rank < one.rank) ? other : one;
}

function isSame(one: Field, other: Field): boolean {
  return one.use === other.use && one.column === other.column;
}

/** The servers compare columns of different types or collations by rules that we do not follow. */
function isLike({ spelling }: StoredColumn, other: Term): other is Field {
  return isField(other) && spelling !== undefined && spelling.kind === other.column.spelling?.kind;
}

/**
 * The selector for this column, or for every row. It prefers one that ignores the updates of *hot
 * columns*, but takes that only if the statement cannot read them. So that hint is always safe.
 */
export function selectorFor(use: Use, column: StoredColumn | undefined): Selector | undefined {
  const all = use.table.selectors.filter((one) => one.column?.name === column?.name);
  const narrow = all.find(({ when }) => when && use.readsOnly(when.map(({ name }) => name)));
  return narrow ?? all.find(({ when }) => !when);
}
