export interface Settings {
  rounds: number;
  seconds: number;
  warmUpSeconds?: number;
  /** The requests of the trace, in order. */
  ids: string[];
  /** A server for every case to make its databases on. */
  mysqlUrl: string;
}

export interface Case {
  name: string;
  title: string;
  run(settings: Settings): Promise<void>;
}
