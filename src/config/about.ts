import { readFileSync } from 'node:fs';
import { settingsMarkdown } from './markdown.js';
import { settingsSchema, type SettingSchema } from './schema.js';

interface Manifest {
  name: string;
  description: string;
  version: string;
}

interface About extends Manifest {
  capabilities: string[];
  settings: SettingSchema;
}

const manifest = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8')) as Manifest;

/** In Meltano's words. `structured-logging` makes it read our log lines as JSON. */
const CAPABILITIES = [
  'about',
  'activate-version',
  'batch',
  'hard-delete',
  'schema-flattening',
  'soft-delete',
  'stream-maps',
  'structured-logging',
  'target-schema',
  'validate-records',
];

export const version = manifest.version;

/** What `--about` prints, in the shape that Meltano Hub reads. */
export function about(): About {
  const { name, description } = manifest;
  return { name, description, version, capabilities: [...CAPABILITIES], settings: settingsSchema };
}

export function aboutMarkdown(): string {
  return [
    `# ${manifest.name} ${version}`,
    `${manifest.description}.`,
    '## Capabilities',
    CAPABILITIES.map((capability) => `- \`${capability}\``).join('\n'),
    settingsMarkdown(),
  ].join('\n\n');
}
