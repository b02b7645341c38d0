import { Stack, type StackOptions } from './breakwater.js';

/** Stores with no instance on them yet, for as long as `work` takes. */
export async function withStack<T>(
  options: StackOptions,
  work: (stack: Stack) => Promise<T>,
): Promise<T> {
  const stack = await Stack.start({ instances: 0, ...options });
  try {
    return await work(stack);
  } finally {
    await stack.stop();
  }
}
