// The expressions that are allowed, as a tree.
import type { Arithmetic, Bitwise } from './numbers.js';
import type { Comparison } from './operators.js';
import type { Value } from './values.js';

interface Literal {
  kind: 'literal';
  value: Value;
}

/** An item of a list, or with `spread` all those of `*items`. */
export interface Item {
  value: Tree;
  spread: boolean;
}

/** With no key, it is `**value`. */
export interface Entry {
  key?: Tree;
  value: Tree;
}

/** A loop's variable, or those that its item is unpacked into. */
export type Target = string | Target[];

export interface Loop {
  target: Target;
  over: Tree;
  conditions: Tree[];
}

export interface Arguments {
  positional: Tree[];
  named: [string, Tree][];
}

export type Collection = 'list' | 'tuple' | 'set';

export type Tree =
  | Literal
  | { kind: 'name'; name: string }
  | { kind: 'unary'; operator: string; operand: Tree }
  | { kind: 'binary'; operator: Arithmetic | Bitwise; left: Tree; right: Tree }
  | { kind: 'and' | 'or'; left: Tree; right: Tree }
  | { kind: 'comparison'; first: Tree; rest: [Comparison, Tree][] }
  | { kind: 'conditional'; test: Tree; then: Tree; otherwise: Tree }
  | { kind: 'attribute'; of: Tree; name: string }
  | { kind: 'subscript'; of: Tree; key: Tree }
  | { kind: 'slice'; of: Tree; bounds: [start: Tree, stop: Tree, step: Tree] }
  | ({ kind: 'function'; name: string } & Arguments)
  | ({ kind: 'method'; of: Tree; name: string } & Arguments)
  | { kind: 'template'; parts: Tree[] }
  | { kind: 'formatted'; value: Tree; specification: Tree }
  | { kind: Collection; items: Item[] }
  | { kind: 'dict'; entries: Entry[] }
  | { kind: 'comprehension'; into: 'list' | 'set' | 'dict'; item: Tree; loops: Loop[] };

export const literal = (value: Value): Literal => ({ kind: 'literal', value });

export const constantText = (tree: Tree | undefined) =>
  tree?.kind === 'literal' && typeof tree.value === 'string' ? tree.value : undefined;

/** The names of the whole record. */
export const RECORD_NAMES = ['record', '_'];
