import type { Scene } from './scene.js';

export type Topology = 'single' | 'sentinel';

/** The seed's choices for one fault. */
export interface Draw {
  instance: number;
  forMs: number;
  /** A product that no user reads or changes, so that nothing repairs it by accident. */
  id: string;
}

export interface FaultKind {
  name: string;
  /** Two faults may overlap if they break different things. */
  breaks: 'instance' | 'redis' | 'mysql';
  /** Whether it singles out `instance`, besides what it breaks. */
  aimed?: true;
  only?: Topology;
  /** Breaks something and mends it. A race gives `missed` if its order did not come about. */
  inflict(scene: Scene, draw: Draw): Promise<'missed' | void>;
}
