import { readFileSync } from 'node:fs';
import { UsageError } from '../common/errors.js';
import { isObject } from '../common/is-object.js';
import { readEnvironment } from './environment.js';
import { mergeSettings } from './merge.js';
import { settingsSchema } from './schema.js';

const FROM_ENVIRONMENT = 'ENV';

function readText(path: string): string {
  try {
    return new TextDecoder().decode(readFileSync(path));
  } catch (error) {
    // Settings given in place of a path may hold a password.
    if (/^\s*\{|:\/\//.test(path)) {
      throw new UsageError('--config takes a path, not the settings themselves', 'Save them in a JSON file.');
    }
    const { code = 'unreadable' } = error as NodeJS.ErrnoException;
    throw new UsageError(
      `Cannot read the settings file ${path} (${code})`,
      'Give --config the path of a JSON file, or ENV to read TARGET_SCD_* variables.',
    );
  }
}

/** Only the position is taken from the parser's message, which may quote the text around it. */
function lineOfSyntaxError(error: unknown, text: string): string {
  const position = / JSON at position (\d+)/.exec((error as Error).message)?.[1];
  return position === undefined ? '' : ` at line ${text.slice(0, Number(position)).split('\n').length}`;
}

function readFile(path: string): Record<string, unknown> {
  const text = readText(path);
  let settings: unknown;
  try {
    settings = JSON.parse(text);
  } catch (error) {
    throw new UsageError(
      `The settings file ${path} is not valid JSON${lineOfSyntaxError(error, text)}`,
      'Save it as UTF-8, with double quotes around names and text, and no comments or trailing commas.',
    );
  }
  if (isObject(settings)) return settings;
  throw new UsageError(`The settings file ${path} holds no JSON object`, 'Write it as {"host": "localhost", ...}.');
}

/** Merges what each `--config` names. Later files win, and variables win over every file. */
export function readSettingSources(configs: readonly string[], env: NodeJS.ProcessEnv): Record<string, unknown> {
  const sources = configs.filter((config) => config !== FROM_ENVIRONMENT).map(readFile);
  if (configs.length === 0 || configs.includes(FROM_ENVIRONMENT)) sources.push(readEnvironment(env));
  return sources.reduce((earlier, later) => mergeSettings(earlier, later, settingsSchema), {});
}
