# Create the app from this at https://api.slack.com/apps. docs/slack.md has the steps.
display_information:
  name: why-pending
  description: Which pods are stuck Pending, why, and what will unstick them
features:
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  bot_user:
    display_name: why-pending
  slash_commands:
    - command: /why-pending
      description: What is stuck Pending, and why
      usage_hint: "[namespace or workload] | capacity | nodes | mute | help"
      should_escape: false
oauth_config:
  scopes:
    bot:
      - commands
      - chat:write
      # Optional: finds a post whose receipt was lost. Without these, a crash in mid-post can double an alert.
      - channels:history
      - groups:history
      # Optional: tells which channels someone is in, for answers outside a routed channel. Also checks channels.
      - channels:read
      - groups:read
      # Optional: mentions and direct messages.
      - app_mentions:read
      - im:history
      # Optional, and used only in an Enterprise organisation: tells colleagues from outsiders in Slack Connect.
      - users:read
settings:
  # To install it for a whole Enterprise organisation, add `org_deploy_enabled: true`.
  token_rotation_enabled: false
  socket_mode_enabled: true
  event_subscriptions:
    bot_events:
      - app_home_opened
      - app_mention
      - message.im
  interactivity:
    is_enabled: true
