import { chmodSync, rmSync, writeFileSync } from 'node:fs'
import { userInfo } from 'node:os'
import { join } from 'node:path'
import { ensureProgram } from './install.ts'
import { Child, freePort, scratchFolder } from './process.ts'

const TEMPORARY = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi']

/** One worker on loopback. `server` and `http` are directives for those blocks. */
export async function startNginx(server: string, http = ''): Promise<{ url: string; stop(): Promise<void> }> {
  const nginx = await ensureProgram({ name: 'nginx', conda: ['nginx'], folders: ['/usr/sbin'] })
  const folder = scratchFolder('nginx')
  chmodSync(folder, 0o755)
  const port = await freePort()
  // Started by root, a worker becomes `nobody`, in a group of that name, which Debian does not have.
  const user = userInfo().uid === 0 ? 'user root;' : ''
  writeFileSync(
    join(folder, 'nginx.conf'),
    `${user} daemon off; worker_processes 1; pid nginx.pid; error_log stderr notice; events {}
    http {
      access_log off; sendfile on; keepalive_requests 100000000; default_type application/json;
      ${TEMPORARY.map((kind) => `${kind}_temp_path ${kind};`).join(' ')}
      ${http}
      server { listen 127.0.0.1:${port}; ${server} }
    }`,
  )
  const child = new Child(nginx, ['-p', folder, '-c', 'nginx.conf', '-e', 'stderr'])
  await child.waitFor(/start worker process/)
  return {
    url: `http://127.0.0.1:${port}`,
    stop: () => child.stop().then(() => rmSync(folder, { recursive: true })),
  }
}
