// ESLint keeps imports between folders going one way. It cannot see a circle inside a folder.
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { globSync } from 'tinyglobby';
import ts from 'typescript';

/** Each source file's imports of others, those of types and dynamic ones included. */
const imports = new Map(
  globSync('src/**/*.ts').map((file) => [
    file,
    ts
      .preProcessFile(readFileSync(file, 'utf8'))
      .importedFiles.filter(({ fileName }) => fileName.startsWith('.'))
      .map(({ fileName }) => join(dirname(file), fileName.replace(/\.js$/, '.ts'))),
  ]),
);

function findCircle(graph) {
  const done = new Set();
  const from = (file, path) => {
    if (path.includes(file)) return [...path.slice(path.indexOf(file)), file];
    if (done.has(file)) return undefined;
    done.add(file);
    return graph.get(file).reduce((found, next) => found ?? from(next, [...path, file]), undefined);
  };
  return [...graph.keys()].reduce((found, file) => found ?? from(file, []), undefined);
}

test('no source file imports itself, however indirectly', () => {
  expect(findCircle(imports)).toBeUndefined();
  expect(findCircle(new Map([...imports, ['src/common/errors.ts', ['src/index.ts']]]))).toContain(
    'src/common/errors.ts',
  );
});
