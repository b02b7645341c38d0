import { effectsOf } from './checks/restores.js';
import type { Event, Exchange, Listing, ListQuery, Sighting, Write } from './history.js';

const SHOWN_IDS = 10;

/** One line, with its times counted from `zeroMs`. */
export function describeEvent(event: Event, zeroMs: number): string {
  const [from, to] = [event.startMs, event.endMs].map((ms) => seconds(ms - zeroMs).padStart(10));
  return `${from} to ${to}  ${whatHappened(event)}`;
}

export function seconds(ms: number): string {
  return `${(ms / 1000).toFixed(3)} s`;
}

function whatHappened(event: Event): string {
  switch (event.kind) {
    case 'fault':
      return words(
        event.name,
        event.instance !== undefined && `(instance ${event.instance})`,
        !event.struck && 'did not come about',
      );
    case 'queries':
      return `MySQL logs ${event.count} product queries`;
    case 'row':
      return words(
        `MySQL holds ${describeSighting(event)},`,
        `stock ${event.stock}`,
        pairs(event.listing),
      );
    case 'restore': {
      const { putBack, removed } = effectsOf(event);
      return `MySQL is restored: ${putBack.length} products go back, ${removed.length} are gone`;
    }
    case 'write':
      return describeWrite(event);
    case 'read':
      return words(
        `instance ${event.instance}: ${event.isStrong ? 'strong read' : 'read'} ${pairs(event.list) || some(event.ids)}`,
        describeAnswer(event),
        event.detail && `detail=${event.detail}`,
        some(event.seen.map(describeSighting)),
        event.list && event.status === 200 && `next=${event.next}`,
      );
  }
}

function describeWrite(write: Write): string {
  const { instance, action, id, sku, changes, basedOn, order, version, stock } = write;
  return words(
    `instance ${instance}: ${action}`,
    id,
    sku,
    pairs(changes),
    basedOn !== undefined && `if v${basedOn}`,
    order && `× ${order.quantity} as ${order.key}`,
    describeAnswer(write),
    version !== undefined && `v${version}`,
    stock !== undefined && `stock ${stock}`,
    pairs(write.listing),
  );
}

function describeAnswer({ status, problem }: Exchange): string {
  return words('→', status === 0 ? 'no answer' : String(status), problem);
}

function describeSighting({ id, version }: Sighting): string {
  return version === null ? `${id} missing` : `${id} v${version}`;
}

function pairs(fields: ListQuery | Partial<Listing> = {}): string {
  const given = Object.entries(fields).filter(([, value]) => value !== undefined);
  return given.map(([name, value]) => `${name}=${value}`).join(' ');
}

function some(items: string[]): string {
  return items.slice(0, SHOWN_IDS).join(', ') + (items.length > SHOWN_IDS ? ', …' : '');
}

function words(...parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join(' ');
}
