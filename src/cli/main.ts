#!/usr/bin/env node
import { exitOnOutputError } from './output.ts'
import { runProgram } from './program.ts'

process.stdout.on('error', exitOnOutputError)

await runProgram(process.argv.slice(2))
