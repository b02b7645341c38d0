import { describeMachine, readTrace, Stack, type Trace, zipf } from '../rig/index.js';
import type { Figure, Scenario } from './scenario.js';
import { SCENARIOS } from './scenarios.js';

/** The size of web07, the trace of a shop's product pages that the targets were set with. */
const DEFAULT_TRACE = { length: 76_118, products: 20_484 };

/** Runs the named scenarios, or all of them, and tells whether every target was met. */
export async function replay(names: string[], traceFile?: string): Promise<boolean> {
  const scenarios = names.length > 0 ? names.map(findScenario) : SCENARIOS;
  const missed: string[] = [];
  for (const [index, scenario] of scenarios.entries()) {
    const trace = await openTrace(traceFile);
    const stack = await Stack.start({ products: trace.highestId, ...scenario.stack });
    try {
      if (index === 0) {
        console.log(describeMachine(stack));
        console.log(`${trace.length.toLocaleString('en')} requests from ${traceFile ?? 'a Zipf'}`);
      }
      console.log(`\n${scenario.name}: ${scenario.title}`);
      await stack.filterBuilt();
      const figures = await scenario.run(stack, trace);
      for (const figure of figures) console.log(formatFigure(figure));
      if (figures.some(({ target }) => target?.met === false)) missed.push(scenario.name);
    } finally {
      await stack.stop();
    }
  }
  console.log(missed.length > 0 ? `\nMissed: ${missed.join(', ')}.` : '\nEvery target is met.');
  return missed.length === 0;
}

function findScenario(name: string): Scenario {
  const scenario = SCENARIOS.find((known) => known.name === name.trim().toLowerCase());
  if (scenario) return scenario;
  const known = SCENARIOS.map((each) => each.name).join(', ');
  throw new Error(`There is no scenario "${name}". There are: ${known}.`);
}

async function openTrace(file?: string): Promise<Trace> {
  if (file) return readTrace(file);
  return { ...zipf({ products: DEFAULT_TRACE.products }), length: DEFAULT_TRACE.length };
}

function formatFigure({ label, measured, target }: Figure): string {
  const verdict = target ? `${target.text.padEnd(20)}${target.met ? 'met' : 'MISSED'}` : '';
  return `  ${label.padEnd(44)}${measured.padStart(12)}   ${verdict}`.trimEnd();
}
