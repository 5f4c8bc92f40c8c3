import { readFileSync } from 'node:fs';
import { parse, stringify } from 'yaml';
import { about } from '../../dist/config/about.js';
import { listSettings, typesOf } from '../../dist/config/schema.js';

const BLOCK = /^( *)(# BEGIN generated.*\n)[^]*?^( *# END generated)/m;
const YAML_OPTIONS = { lineWidth: 110, singleQuote: true, version: '1.1' };

/**
 * A default goes in the description, never in `value`. Meltano would pass a `value` on as if the user had set it, which
 * would override `PGPORT`, contradict `history.invalidate_hard_deletes`, and satisfy the need for a `pipeline`.
 */
function meltanoSetting([name, setting]) {
  const [type, ...otherTypes] = typesOf(setting);
  // Meltano compares options strictly, so `true` from a variable would not match the option true.
  const options = otherTypes.length === 0 ? setting.enum : undefined;
  return {
    name,
    kind: options ? 'options' : type.replace('number', 'decimal'),
    options: options?.map((value) => ({ label: value, value })),
    // It is no choice of the user's, and reaches a loader whose wrapper passes on none of Meltano's variables.
    value: name === 'from_meltano' || undefined,
    sensitive: setting.secret,
    description: setting.description + (setting.default === undefined ? '' : ` Default: \`${setting.default}\`.`),
  };
}

const meltanoSettings = () => listSettings().map(meltanoSetting);

/** The schema of meltano.yml lacks two of the capabilities that --about prints. */
const capabilities = about().capabilities.filter((name) => !['target-schema', 'validate-records'].includes(name));

/** The package is in no index, so Meltano reads its place from a variable: a git URL, a checkout or a wheel. */
const PIP_URL = '"$SCD_PIP_URL"';

function hubDefinition(name, particulars) {
  const definition = {
    name,
    namespace: 'target_scd',
    variant: about().name,
    pip_url: PIP_URL,
    executable: name,
    maintenance_status: 'active',
    keywords: ['database', 'postgresql', 'scd2'],
    ...particulars,
  };
  return `# Generated from schemas/settings.schema.json by npm run generate.\n${stringify(definition, YAML_OPTIONS)}`;
}

export function hubLoader() {
  const { name, description } = about();
  return hubDefinition(name, {
    label: 'PostgreSQL with deletes and history',
    description,
    capabilities,
    settings_group_validation: [['host'], ['database_url'], ['sqlalchemy_url'], ['embedded_path']],
    settings: meltanoSettings(),
  });
}

/** Takes what is particular to the utility from meltano.yml, where it is explained. */
export function hubUtility() {
  const [{ name, commands }] = parse(readFileSync('meltano.yml', 'utf8')).plugins.utilities;
  const description = 'Applies the deletes that target-scd held, once the extractor has succeeded';
  return hubDefinition(name, { label: 'Finalize a target-scd load', description, commands });
}

/** The project file with the lines between its two markers replaced. */
export function withSettingsBlock(project) {
  if (!BLOCK.test(project)) throw new Error('meltano.yml has lost its "# BEGIN generated" or "# END generated" line.');
  const block = stringify({ capabilities, settings: meltanoSettings() }, YAML_OPTIONS);
  return project.replace(BLOCK, (_, indent, begin, end) => indent + begin + block.replace(/^(?=.)/gm, indent) + end);
}
