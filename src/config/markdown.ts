import { listSettings, propertiesOf, streamSchema, typesOf, type SettingSchema } from './schema.js';

const code = (value: string | number | boolean) => `\`${String(value)}\``;

function row([name, setting]: [string, SettingSchema]): string {
  const values = setting.enum?.map(code).join(', ') ?? typesOf(setting).join(' or ');
  const fallback = setting.default === undefined ? '' : code(setting.default);
  return `| ${code(name)} | ${values}${setting.secret ? ', secret' : ''} | ${fallback} | ${setting.description!} |`;
}

const table = (settings: [string, SettingSchema][]) =>
  ['| Setting | Values | Default | Meaning |', '| --- | --- | --- | --- |', ...settings.map(row)].join('\n');

function streamEntries(): string[] {
  const members = propertiesOf(streamSchema);
  const shared = members.filter(([, member]) => member.$ref).map(([name]) => code(name));
  return [
    'An entry takes these settings:',
    table(members.filter(([, member]) => !member.$ref)),
    `It can also override ${shared.join(', ')}.`,
  ];
}

/** The reference of every setting: a second-level heading and a table for each group. */
export function settingsMarkdown(): string {
  const settings = listSettings();
  const groups = new Set(settings.map(([, setting]) => setting['x-group']!));
  const sections = [...groups].flatMap((group) => {
    const members = settings.filter(([, setting]) => setting['x-group'] === group);
    return [`## ${group}`, table(members), ...(members.some(([name]) => name === 'streams') ? streamEntries() : [])];
  });
  return `${sections.join('\n\n')}\n`;
}
