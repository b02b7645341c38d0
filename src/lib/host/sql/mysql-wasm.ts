import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

// Node's types leave WebAssembly out.
declare const WebAssembly: {
  compile(bytes: Uint8Array): Promise<object>;
  Instance: new (module: object, imports: object) => { exports: WasmExports };
};

interface WasmExports {
  memory: { buffer: ArrayBuffer };
  parse_sql(...dialectAndText: number[]): [treeIndex: number, errorIndex: number, failed: number];
  __wbindgen_malloc(size: number, alignment: number): number;
  __wbindgen_externrefs: {
    get(index: number): unknown;
    set(index: number, value: unknown): void;
    grow(by: number): number;
  };
  __externref_table_dealloc(index: number): void;
  __wbindgen_start(): void;
}

/**
 * Loads sqlparser-rs, and returns a function from a text to its tree, which throws on an error.
 *
 * This runs the WASM file of `@guanmingchiu/sqlparser-ts` without that package's JavaScript, which
 * Jest cannot load, which prints when the parser panics, and which cannot replace a broken instance.
 * The names below are those of the exact version in package.json.
 */
export async function loadSqlparser(): Promise<(sql: string) => unknown> {
  const main = createRequire(import.meta.url).resolve('@guanmingchiu/sqlparser-ts');
  const file = join(dirname(main), '../wasm/sqlparser_rs_wasm_bg.wasm');
  const module = await WebAssembly.compile(await readFile(file));
  let idle: WasmExports | undefined = start(module);

  return (sql) => {
    const wasm = idle ?? start(module);
    // A call that throws, as on a full stack, leaves the instance corrupt. It is not put back.
    idle = undefined;
    const [tree, error, failed] = wasm.parse_sql(...copyIn(wasm, 'mysql'), ...copyIn(wasm, sql));
    const result = wasm.__wbindgen_externrefs.get(failed ? error : tree);
    wasm.__externref_table_dealloc(failed ? error : tree);
    idle = wasm;
    if (failed) throw new SyntaxError('The parser refused the statement.', { cause: result });
    return result;
  };
}

function start(module: object): WasmExports {
  const set = (target: Record<string, unknown>, key: string, value: unknown): void => {
    // Positions in the text are most of the tree, and nothing reads them.
    if (key !== 'span' && value !== undefined) target[key] = value;
  };
  // The parser builds its tree by calling these.
  const needed: Record<string, unknown> = {
    __wbg_new_2e117a478906f062: () => ({}),
    __wbg_new_36e147a8ced3c6e0: () => [],
    __wbg_set_6be42768c690e380: set,
    __wbg_set_dc601f4a69da0bc2: (list: unknown[], index: number, value: unknown) => {
      list[index] = value;
    },
    __wbg_fromCodePoint_93fb75ffd4cdf384: String.fromCodePoint,
    __wbg___wbindgen_is_undefined_721f8decd50c87a3: (value: unknown) => value === undefined,
    __wbg___wbindgen_is_null_6d937fbfb6478470: (value: unknown) => value === null,
    __wbindgen_cast_0000000000000001: (number: number) => number,
    __wbindgen_cast_0000000000000002: Number,
    __wbindgen_cast_0000000000000004: Number,
    __wbindgen_cast_0000000000000003: (at: number, length: number) =>
      Buffer.from(wasm.memory.buffer, at, length).toString(),
    __wbindgen_init_externref_table: () => {
      const table = wasm.__wbindgen_externrefs;
      const first = table.grow(4);
      [undefined, null, true, false].forEach((value, index) => table.set(first + index, value));
    },
  };
  // The others serve options that we do not pass, or report a panic.
  const unexpected = (): never => {
    throw new Error('The parser failed.');
  };
  const imports = new Proxy(needed, { get: (_, name: string) => needed[name] ?? unexpected });
  const wasm = new WebAssembly.Instance(module, { './sqlparser_rs_wasm_bg.js': imports }).exports;
  wasm.__wbindgen_start();
  return wasm;
}

/** The parser frees the copy. */
function copyIn(wasm: WasmExports, text: string): [at: number, length: number] {
  const length = Buffer.byteLength(text);
  const at = wasm.__wbindgen_malloc(length, 1);
  Buffer.from(wasm.memory.buffer, at, length).write(text);
  return [at, length];
}
