import { defaultProvider } from '@aws-sdk/credential-provider-node'
import { Hash } from '@smithy/hash-node'
import { SignatureV4 } from '@smithy/signature-v4'

/** Signs with AWS's usual chain of credentials, which renews temporary ones itself. */
export const sigv4Signer = ({ region, service }: { region: string; service: string }) =>
  new SignatureV4({ region, service, credentials: defaultProvider(), sha256: Hash.bind(null, 'sha256') })
