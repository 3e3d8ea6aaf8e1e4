import { Command } from 'commander'
import { counted } from '../wording.ts'
import { api, apiWithoutToken, type ClientOptions } from './client.ts'
import { urlOption, withExamples } from './command.ts'
import { savedToken, signInOnDevice } from './device-flow.ts'
import { print, printable } from './output.ts'
import { SignInFile } from './saved-sign-ins.ts'

type Options = Pick<ClientOptions, 'url'>

// These take no token or credential. With `export HOLDFAST_TOKEN=$(holdfast token)`, the old one would come back.
const command = (name: string, description: string) =>
  new Command(name).description(description).addOption(urlOption())

export const loginCommand = (): Command =>
  withExamples(
    command('login', 'sign in through a browser, for the other commands').action(login),
    'login --url https://lake.example.com',
  )

export const tokenCommand = (): Command =>
  withExamples(
    command('token', 'print a fresh token of your sign-in, for other clients').action(token),
    'token --url https://lake.example.com',
  )

export const logoutCommand = (): Command =>
  command('logout', 'delete your saved sign-in from this machine').action(logout)

async function login({ url }: Options): Promise<void> {
  const file = new SignInFile(url)
  const settings = await apiWithoutToken(url).login.$get()
  const signIn = await signInOnDevice(settings, ({ link, code }) => {
    note(`To sign in to ${url}, open this page in any browser:`)
    note(`  ${link}`)
    note(`Your code is ${code}`)
  })
  // A token that Holdfast refuses is reported now, and does not replace one that works.
  const { actor, groups } = await api({ url, token: signIn.accessToken }).whoami.$get()
  await file.locked(() => file.write(signIn))
  print(`Signed in to ${url} as ${actor}, in ${counted(groups.length, 'group')}.`)
  if (!signIn.refreshToken)
    note(
      'There is no refresh token, so this ends when the token does. auth.login.scope may need offline_access.',
    )
  for (const name of ['HOLDFAST_TOKEN', 'HOLDFAST_CREDENTIAL'])
    if (process.env[name]) note(`${name} is set, and other commands use it in place of this sign-in.`)
}

async function token({ url }: Options): Promise<void> {
  const fresh = await savedToken(url)
  if (!fresh) throw new Error(`You are not signed in to ${url}. Run holdfast login --url ${url}`)
  print(fresh)
}

async function logout({ url }: Options): Promise<void> {
  const file = new SignInFile(url)
  await file.locked(() => file.remove())
  print(`No sign-in is saved for ${url} now.`)
}

const note = (line: string): void => console.error(printable(line))
