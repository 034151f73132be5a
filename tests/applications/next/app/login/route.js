export const GET = () => new Response("Please log in");
