import { z } from 'zod'
import { badRequest } from '../errors.ts'
import { checkShape } from '../iceberg/request-body.ts'
import { attributeValuesSchema, subjectSchema } from '../policy/rule-spec.ts'
import { warningsAboutAttributes } from '../reports/warnings.ts'
import { deleteAttributes, saveAttributes } from '../rules/attributes.ts'
import { isRecord, listOf } from '../validation.ts'
import { pageOf, pageQuery, pageSchema } from './paging.ts'
import { done, jsonContent, NO_CONTENT, resource, route } from './route.ts'

export const storedAttributesSchema = z.record(z.string(), z.array(z.string()).readonly())
const itemSchema = z.object({ subject: z.string(), attributes: storedAttributesSchema })

// No attribute's value is an object, so one that is called `attributes` cannot be taken for the wrapper.
const attributesBody = z
  .preprocess(
    (body) => (isRecord(body) && isRecord(body.attributes) ? body : { attributes: body }),
    // The warnings are ignored, so that an answer can be edited and sent back.
    z.strictObject({
      subject: subjectSchema.optional(),
      attributes: attributeValuesSchema,
      warnings: listOf(z.string()).optional(),
    }),
  )
  .describe('An item of the list, or its attributes alone: {"regions": ["eu"]}')

export const attributeRoutes = resource()
  .openapi(
    route('get', '/attributes', {
      summary: 'List the subjects that have attributes',
      openTo: ['policyRead'],
      request: { query: pageQuery },
      responses: { 200: done(pageSchema(itemSchema)) },
    }),
    ({ env: context, req, json }) => {
      const { policy } = context.replica.current()
      const items = [...policy.attributes].map(([subject, attributes]) => ({ subject, attributes }))
      return json(pageOf(items, ({ subject }) => subject, req.valid('query')))
    },
  )
  .openapi(
    route('put', '/attributes/{subject}', {
      summary: "Replace all of a subject's attributes",
      request: { body: jsonContent(attributesBody) },
      responses: { 200: done(itemSchema.extend({ warnings: z.array(z.string()) })) },
    }),
    async ({ env: context, req, json, var: { caller } }) => {
      const subject = checkShape(subjectSchema, req.param('subject'), 'subject')
      const { attributes, subject: named = subject } = req.valid('json')
      if (named !== subject) throw badRequest('The subject in the body is not the one in the path.')
      await saveAttributes(context, caller.actor, subject, attributes)
      return json({
        subject,
        attributes,
        warnings: await warningsAboutAttributes(context, subject, attributes),
      })
    },
  )
  .openapi(
    route('delete', '/attributes/{subject}', {
      summary: "Delete a subject's attributes",
      responses: NO_CONTENT,
    }),
    async ({ env: context, req, body, var: { caller } }) => {
      await deleteAttributes(
        context,
        caller.actor,
        checkShape(subjectSchema, req.param('subject'), 'subject'),
      )
      return body(null, 204)
    },
  )
