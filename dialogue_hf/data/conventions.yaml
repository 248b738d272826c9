# How helpdesks spell things in their exports. Columns are matched in any letter case and with any separator between
# words, and values in any letter case. A product is named where the name or value is from its API or its source.

# In order of preference: an export with both `ticket_id` and `id` numbers its messages in the second.
id_columns: [ticket_id, conversation_id, dialogue_id, chat_id, thread_id, case_id, session_id, ticket, ticket_number,
             conversation, id]
sender_columns: [sender, role, sender_type, author_type, speaker, author, from, author_role, sender_name, author_name,
                 from_email]
# Two of these in one file are ambiguous.
text_columns: [text, message, body, content, utterance, comment]
# Other forms of a message's text: Zendesk's plain_body and html_body, Freshdesk's body_text.
more_text_columns: [plain_body, body_text, html_body, body_html, message_text, message_body, comment_body]
# A whole chat in one cell.
transcript_columns: [transcript, chat_transcript, conversation_transcript, conversation, dialogue, chat, chat_log, messages]
# Those that say what a sender is, and so count before a name that only looks like a side.
role_columns: [role, sender_type, author_type, author_role]
# The names of a message's time, such as created_at, `Sent (UTC)` and comment_time.
time_column: '((message|comment|part|event|reply|chat|conversation_part)s?_)?(created|sent|posted|timestamp|date|time|datetime)(_(at|on|date|time|utc|gmt|local))*'
# The last words of columns that hold someone's own words.
free_text_columns: [subject, title, description, summary, note, notes, remark, feedback, comment, comments, reason, text, body, message]

booleans:
  "true": ["true", "yes", "1", t, "y", wahr, vrai, verdadero, verdadeiro, vero, waar, ja, oui]
  "false": ["false", "no", "0", f, "n", falsch, faux, falso, onwaar, nein, non, nee]

# The last words of columns that say yes or no, as in `is_public`, and the answer that makes a row a private note.
private_when:
  public: "false"  # Zendesk
  private: "true"  # Freshdesk, Chatwoot
  internal: "true"
  note: "true"  # such a column may hold a note's text instead

# Columns that say what a row is. A row of any other kind is a message if it has text, and an event if it has none:
# Intercom's `assignment`, `open` and `close` parts can carry a reply.
kind_columns: [part_type, conversation_part_type, message_type, comment_type, event_type, type, kind, visibility]
# These may as well describe the ticket, and count only if they differ within some ticket.
vague_columns: [type, kind, direction]
note_words: [note, internal, private, whisper]  # in any kind, such as Intercom's note and note_and_reopen
kinds:
  events: [activity, notification, event, system]  # Chatwoot's activity, Zendesk's Notification
  messages: [comment, voicecomment, message, reply, text, public, incoming, outgoing, template, "0", "1", "3"]
column_kinds:
  message_type: {"2": events}  # Chatwoot's number for activity

# Columns that give the side where the sender's name does not.
side_columns:
  message_type: {incoming: customer, outgoing: helpdesk, template: helpdesk, "0": customer, "1": helpdesk, "3": helpdesk}  # Chatwoot
  direction: {incoming: customer, inbound: customer, in: customer, outgoing: helpdesk, outbound: helpdesk, out: helpdesk}
  incoming: &customer_if_true {"true": customer, "false": helpdesk}  # Freshdesk
  inbound: *customer_if_true
  is_incoming: *customer_if_true
  is_customer: *customer_if_true
  from_customer: *customer_if_true
  outgoing: &helpdesk_if_true {"true": helpdesk, "false": customer}
  is_agent: *helpdesk_if_true
  from_agent: *helpdesk_if_true
  is_staff: *helpdesk_if_true

# Senders that mean a side only in one product's column.
column_senders:
  author_type: {bot: helpdesk, team: helpdesk}  # Intercom, beside user, lead, contact and admin
  sender_type: {agentbot: helpdesk}  # Chatwoot
# A sender that is the customer in most products, and staff where its column also holds this value.
staff_beside:
  sender_type: {user: contact}  # Chatwoot

# Where quoted history starts: in HTML, as CSS selectors, and in plain text, as regular expressions for a whole line.
quote_selectors: ['blockquote[type=cite]', .gmail_quote, .gmail_attr, .freshdesk_quote, .yahoo_quoted, .moz-cite-prefix]
quote_headers: ['On .{5,200}wrote:', 'On .{0,100}\d.{0,100}[^.!?\n]\n(?:\S{1,100}@\S{1,100} )?wrote:',
                'Am .{5,200}schrieb.{0,100}:', 'Le .{5,200}a écrit ?:', 'El .{5,200}escribió:']
history_headers: ['-{2,} ?Original Message ?-{2,}', '##- .{5,100} -##',
                  'From: .{1,200}\n(?:Sent|Date): .{1,100}\nTo: .{0,200}\n(?:Cc: .{0,200}\n)?Subject:.{0,300}']

# Columns of a customer's own rating, used where the file has no `rating` column.
rating_columns: [satisfaction, satisfaction_score, satisfaction_rating, satisfaction_rating_score, csat, csat_score,
                 csat_rating, conversation_rating, conversation_rating_rating, ratings_default_question]
rating_words:  # Zendesk's, then the usual words for a gap
  {good: 1, good_with_comment: 1, bad: 0, bad_with_comment: 0, offered: null, unoffered: null, not_offered: null,
   n/a: null, na: null, nan: null, none: null, "null": null, "-": null}
rating_codes:  # Freshdesk, from extremely unhappy to extremely happy
  {-103: -3, -102: -2, -101: -1, 100: 0, 101: 1, 102: 2, 103: 3}

# Words that make `Order number:` or `User ID:` a detail in a pasted message, and not a sender.
detail_words: [billing, booking, confirmation, contact, credit, delivery, first, full, last, lead, purchase, shipping,
               system, tool, account, address, amount, answer, browser, card, case, cc, code, colour, color, date, details, device,
               edit, email, e-mail, error, example, from, id, invoice, issue, item, link, login, mail, message, model,
               name, nb, "no", note, number, option, order, os, password, phone, price, problem, product, ps, question, re,
               reason, ref, reference, sent, serial, size, sku, status, step, steps, subject, tel, ticket, time, tip, to, total,
               tracking, type, update, url, username, version, warning, zip, postcode, 订单号, 地址, 电话, 备注]
