# How helpdesks spell things in their exports. Columns are matched in any letter case and with any separator between
# words, and values in any letter case. A product is named where the name or value is from its API or its source.

# A name of several words is also found with those run together, and so are these, which only patterns below cover.
more_names: [is_public, is_published, is_private, is_internal, is_draft, absolute_time, created_at, created_date,
             created_datetime, date_sent, date_created, sent_at, sent_date]

# In order of preference: an export with both `ticket_id` and `id` numbers its messages in the second.
id_columns: [ticket_id, conversation_id, dialogue_id, chat_id, thread_id, case_id, session_id, ticket, ticket_number,
             conversation, id]
# A column that names the ticket only beside another one.
id_beside: {contact_id: participant_role}  # Amazon Connect
sender_columns: [sender, role, sender_type, author_type, speaker, author, from, author_role, sender_name, author_name,
                 from_email, participant_role, display_name]
# Two of these in one file are ambiguous.
text_columns: [text, message, body, content, utterance, comment]
# Other forms of a message's text: Zendesk's plain_body and html_body, Freshdesk's body_text.
more_text_columns: [plain_body, body_text, html_body, body_html, message_text, message_body, comment_body]
# A whole chat in one cell.
transcript_columns: [transcript, chat_transcript, conversation_transcript, conversation, dialogue, chat, chat_log, messages]
# Those that say what a sender is, and so count before a name that only looks like a side.
role_columns: [role, sender_type, author_type, author_role, participant_role]
# The names of a message's time, such as `Sent (UTC)`, Gorgias's created_datetime, Twilio's date_sent and Connect's AbsoluteTime.
time_column: '((message|msg|comment|part|event|reply|chat|conversation_part|absolute|entry)s?_)?(created?|creation|sen[dt]|posted|received|inserted|timestamp|ts|date|time|datetime)(_(at|on|date|time|datetime|timestamp|stamp|sent|created|posted|received|utc|gmt|local|ms))*'
# The last words of columns that hold someone's own words.
free_text_columns: [subject, title, description, summary, note, notes, remark, feedback, comment, comments, reason, text, body, message]

booleans:
  "true": ["true", "yes", "1", t, "y", wahr, vrai, verdadero, verdadeiro, vero, waar, ja, oui]
  "false": ["false", "no", "0", f, "n", falsch, faux, falso, onwaar, nein, non, nee]

# The last words of columns that say yes or no, as in `is_public`, and the answer that makes a row a private note.
private_when:
  public: "false"  # Zendesk
  private: "true"  # Freshdesk, Chatwoot
  internal: "true"  # Zammad
  note: "true"
  published: "false"  # Salesforce
  unpublished: "true"
  draft: "true"  # Front
  visible_to_customer: "false"
# Those that settle whether the customer saw a row. Any other may hold a text or a date instead.
settle_privacy: [public, private, internal]
# The values of other columns that mark a message which was never sent.
unsent_when: {state: [draft, hidden], status: [draft, unpublished],  # Help Scout
              draft_mode: [shared, private], channel: [internal_note]}  # Front, Gorgias

# Columns that say what a row is. A row of any other kind is a message if it has text, and an event if it has none:
# Intercom's `assignment`, `open` and `close` parts can carry a reply.
kind_columns: [part_type, conversation_part_type, message_type, comment_type, event_type, type, kind, visibility]
# These may as well describe the ticket, and count only if they differ within some ticket.
vague_columns: [type, kind, direction, state, status]
note_words: [note, internal, private, whisper, agents, forwardparent, forwardchild]  # in any kind, such as Intercom's note and note_and_reopen
kinds:
  events: [activity, notification, event, system, system_message, lineitem]  # Chatwoot's activity, Zendesk's Notification
  messages: [comment, voicecomment, message, reply, text, public, incoming, outgoing, template, "0", "1", "3"]
column_kinds:
  message_type: {"2": events}  # Chatwoot's number for activity

# Columns that give the side where the sender's name does not. Of a value such as `outbound-api`, the first word counts.
side_columns:
  message_type: {incoming: customer, outgoing: helpdesk, template: helpdesk, "0": customer, "1": helpdesk, "3": helpdesk}  # Chatwoot
  direction: {incoming: customer, inbound: customer, in: customer, outgoing: helpdesk, outbound: helpdesk, out: helpdesk}
  incoming: &customer_if_true {"true": customer, "false": helpdesk}  # Freshdesk
  inbound: *customer_if_true
  is_inbound: *customer_if_true  # Front
  is_incoming: *customer_if_true
  is_customer: *customer_if_true
  from_customer: *customer_if_true
  outgoing: &helpdesk_if_true {"true": helpdesk, "false": customer}
  is_outgoing: *helpdesk_if_true
  is_outbound: *helpdesk_if_true
  is_agent: *helpdesk_if_true
  from_agent: *helpdesk_if_true
  is_staff: *helpdesk_if_true

# Senders that mean a side only in one product's column.
column_senders:
  author_type: {bot: helpdesk, team: helpdesk, business: helpdesk}  # Intercom, beside user, lead, contact and admin
  sender_type: {agent_bot: helpdesk}  # Chatwoot
  participant_role: {system: helpdesk, custom_bot: helpdesk, supervisor: helpdesk}  # Amazon Connect
  created_by_type: {user: helpdesk}  # Help Scout
# A sender that is the customer in most products, and staff where its column also holds this value.
staff_beside:
  sender_type: {user: contact}  # Chatwoot
# Senders that are never the customer, as regular expressions: a bot is the helpdesk, and the system's lines are events.
bots: '(.*[ _-])?(chat ?)?bot|(virtual|digital|ai) (agent|assistant)|auto-?(mation|reply|responder)|机器人'
system_senders: 'system( message)?|系统(消息)?'

# A helpdesk's or a model's own JSON. A path is names with dots between, and passes through lists.
json:
  # Where a document keeps its tickets, as an API's page does.
  pages: [tickets, conversations, results, data.payload, payload, data, items, _embedded.conversations]
  # Objects whose fields count as the record's own.
  wrappers: [ticket, helpdesk_ticket, conversation, attributes, request, body, response, body, tracker]
  ids: [id, ticket_id, conversation_id, contact_id, sender_id, customer_metadata.contact_id, session_id, chat_id]
  # Where a record keeps its messages, besides `messages`, `turns` and the like.
  messages: [comments, conversation_parts.conversation_parts, conversation_parts, transcript, events, payload, articles,
             threads, _embedded.threads, notes.note, gen_ai.input.messages, input_messages]
  # An opening message that is kept on the ticket: Intercom's is an object, and Freshdesk's and Zendesk's a text.
  opening_messages: [source, conversation_message]
  opening_texts: [description_text, description]
  opening_is_listed: [comments]  # Zendesk's description is its first comment
  opened_by_helpdesk: {source: "10"}  # Freshdesk's outbound e-mail
  # A model's log. A question and its answer may each be a text. Any other answer is messages.
  exchanges: {prompt: completion, input: output}
  answers: [output, completion, choices.0.message, candidates.0.content, gen_ai.output.messages, output_messages, response]
  # A message's fields, where a sender that is an object gives `author_type`, `author_name` and so on.
  roles: [role, sender_role, sender_type, author_role, author_type, from_role, from_type, user_role, user_type,
          created_by_type, participant_role, participant_id, event]
  names: [name, sender_name, author_name, from_name, user_name, created_by_name, created_by_first, display_name, sender,
          author, from, speaker, user, sender_email, author_email, from_email]
  author_ids: [author_id, user_id, sender_id, from_id, created_by_id]
  texts: [body_text, plain_body, stripped_text, html_body, body_html, message_text, comment_body, comment]
  # The one field whose other values make an entry an event: Rasa's actions and slots.
  spoken_events: {event: [user, bot, agent]}
  # Who is on which side, by id. The customer's are first: Zendesk's requester and those in copy.
  customer_ids: [requester_id, requester.id, customer_id, customer.id]
  copied_ids: [email_cc_ids]
  other_ids: [collaborator_ids]  # either side, where the ticket does not say who is in copy
  staff_ids: [assignee_id, assignee.id, follower_ids, responder_id]
  people: [users, requester, assignee, submitter, collaborator]

# A pasted chat: the lines above it that describe it, and those within it that nobody wrote.
header_lines: '[-=_*#~ ]{3,}|[-=*#\[ ]*((live |whats ?app )?(chat|conversation|session)( (transcript|log|history|started|ended|began|with|id|no|origin|button|duration)\b.*)?|transcript\b.*|(ticket|case) ?#?\d+.*|started( on| at)?\b.*\d.*)'
banners: 'messages (and calls |to this chat and calls )?are (now )?(secured with )?end-to-end encrypt.*|this (chat is with a|business (uses|works with|is now using)) .*|.{1,60} (is a contact|changed their phone number.*)|your security code with .* changed.*|(.{1,60} )?(has )?(joined|left|ended|closed) the (chat|conversation|room|session)|chat (started|ended|closed|transferred)\b.*|.{1,40} ((changed|pinned|created|turned (on|off)) (the|this|a|group|disappearing)|joined using)\b.*|.{1,40} left'
day_words: [today, yesterday, tomorrow, monday, tuesday, wednesday, thursday, friday, saturday, sunday,
            mon, tue, wed, thu, fri, sat, sun, at, until, before,
            after, around, about, since, by, maybe, "yes", ok]

# Quoted history in HTML, as CSS selectors. Gmail's wrapper may also hold the sender's own words, beside the quotations.
quote_selectors: ['blockquote[type=cite]', div.gmail_quote blockquote, .gmail_attr ~ blockquote, .gmail_attr,
                  .freshdesk_quote, .yahoo_quoted, .protonmail_quote, .moz-cite-prefix]
quote_wrapper: div.gmail_quote
# In plain text, as regular expressions for a whole line.
quote_headers: ['On .{5,200}wrote:', 'On .{0,100}\d.{0,100}[^.!?\n]\n(?:\S{1,100}@\S{1,100} )?wrote:',
                'Am .{5,200}schrieb.{0,100}:', 'Le .{5,200}a écrit\s?:', 'El .{5,200}escribió:', 'Il .{5,200}ha scritto:',
                'Em .{5,200}escreveu:', 'Op .{5,200}schreef.{0,100}:', '在.{5,200}写道[:：]']
history_headers: ['-{2,} ?(?:Original Message|Ursprüngliche Nachricht|Original-?Nachricht|Message d.origine|Mensaje original|Messaggio originale|Mensagem original|Oorspronkelijk bericht|原始邮件) ?-{2,}',
                  '##- .{5,100} -##']
# Outlook opens the history with a block of these fields: the sender, the time, some others, and the subject.
mail_fields:
  - From|Von|De|Da|Van|Från|Fra|Od|发件人
  - Sent|Date|Gesendet|Datum|Envoyé|Enviado|Enviado el|Enviada|Enviada em|Fecha|Inviato|Data|Verzonden|Skickat|Sendt|Wysłano|发送时间
  - To|Cc|Reply-To|An|À|A|Para|Aan|Till|Til|Do|收件人|抄送
  - Subject|Betreff|Objet|Asunto|Assunto|Oggetto|Onderwerp|Ämne|Emne|Temat|主题
# What follows one of these is the sender's evidence, and stays.
forward_headers: ['-* ?(?:Forwarded message|Weitergeleitete Nachricht|Message transféré|Mensaje reenviado|Messaggio inoltrato|Mensagem encaminhada|Doorgestuurd bericht|转发的邮件) ?-*',
                  '(?:Begin forwarded message|Anfang der weitergeleiteten Nachricht|Début du message (?:réexpédié|transféré)|Inicio del mensaje reenviado)\s?:']
# Outlook marks neither a forwarded message nor answers within the history, so such words keep it.
pointing_below: '\b(?:answers?|replies|responses?|comments|e-?mail|message)\b.{0,30}\b(?:below|inline|in (?:red|blue|green|bold))\b|\bsee below\b|\b(?:am|.m) forwarding\b|\bfyi\b|siehe unten|antworten unten|ci-dessous'
forward_subjects: 'Fwd?|WG|TR|RV|ENC|转发'

# Columns of a customer's own rating, used where the file has no `rating` column.
rating_columns: [satisfaction, satisfaction_score, satisfaction_rating, satisfaction_rating_score, csat, csat_score,
                 csat_rating, conversation_rating, conversation_rating_rating, ratings_default_question]
rating_words:  # Zendesk's, then the usual words for a gap
  {good: 1, good_with_comment: 1, bad: 0, bad_with_comment: 0, offered: null, unoffered: null, not_offered: null,
   n/a: null, na: null, nan: null, none: null, "null": null, "-": null}
rating_codes:  # Freshdesk, from extremely unhappy to extremely happy
  {-103: -3, -102: -2, -101: -1, 100: 0, 101: 1, 102: 2, 103: 3}
# In Freshdesk's classic survey 1 is happy and 3 unhappy. This column is its own, and the others hint at that product.
lowest_is_best: [ratings_default_question]
lowest_may_be_best: [responder_id, body_text, description_text, survey_id, fr_due_by]

# Words that make `Order number:` or `User ID:` a detail in a pasted message, and not a sender.
detail_words: [billing, booking, confirmation, contact, credit, delivery, first, full, last, lead, purchase, shipping,
               system, tool, account, address, amount, answer, browser, card, case, cc, code, colour, color, date, details, device,
               edit, email, e-mail, error, example, from, id, invoice, issue, item, link, login, mail, message, model,
               name, nb, "no", note, number, option, order, os, password, phone, price, problem, product, ps, question, re,
               reason, ref, reference, sent, serial, size, sku, status, step, steps, subject, tel, ticket, time, tip, to, total,
               tracking, type, update, url, username, version, warning, zip, postcode, 订单号, 地址, 电话, 备注]
