/**
 * The class that first defined `method`, among those that `object` inherits from. An app may have
 * extended a driver's class with a constructor that takes other arguments.
 */
export function classWith<T extends object>(object: T, method: string): new (options: object) => T {
  let prototype: object = object;
  while (method in Object.getPrototypeOf(prototype)) prototype = Object.getPrototypeOf(prototype);
  return prototype.constructor as new (options: object) => T;
}
